"""What was found, and what changed?"""
