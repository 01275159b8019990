"""What annotation tools export, read as it is."""
