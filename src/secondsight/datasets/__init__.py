"""Downloads, archives and users' folders, all read into one store format."""
