"""Raw tables: turning them into numbers, and comparing the methods on them."""
