"""What a conversion costs: as graphs grow, and for a 5 GB model."""
