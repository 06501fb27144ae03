"""What each of a grid's columns is for."""
