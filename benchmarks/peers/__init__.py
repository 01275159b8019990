"""Score against time, beside other tools. They run in an environment of their own."""
