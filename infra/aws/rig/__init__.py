"""Local stand-ins for what surrounds the functions on AWS."""
