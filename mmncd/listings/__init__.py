"""Which images or boxes a folder, a table or an annotation file lists, and with which labels."""
