"""What is known of a value before it comes, and so is no regime: the time of day, and inputs."""
