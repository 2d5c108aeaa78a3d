"""How states follow one another: one module a kind of dynamics."""
