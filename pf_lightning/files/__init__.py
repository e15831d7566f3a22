"""Reading and writing safely: atomic writes, digests, versioned formats, output folders and the terminal."""
