"""What a conversion costs: beside other converters, as graphs grow, and for a 5 GB model."""
