"""Where samples come from: users' folders, public archives and the demo."""
