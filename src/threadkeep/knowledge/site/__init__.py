"""Reading a help site into a folder of articles."""
