"""Labels, their codes, and the columns of tables that hold them."""
