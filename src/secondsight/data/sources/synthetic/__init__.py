"""Generated rooms and textures for the demo, written in the official archives' formats."""
