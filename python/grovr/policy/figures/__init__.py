"""What is published beside a verdict."""
