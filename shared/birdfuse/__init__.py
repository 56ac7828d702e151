"""Names the birds in large audio archives."""
