"""What users run today. Each is installed under build/peers on first use."""
