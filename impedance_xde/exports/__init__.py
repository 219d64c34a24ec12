"""Files for tracking codes. Each target is a module, and `targets` lists them."""
