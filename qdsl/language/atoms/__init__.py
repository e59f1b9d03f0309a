"""The functions that users add to H, one file each."""
