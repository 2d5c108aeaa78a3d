"""Online EM and the search for structure: what happens between blocks of observations."""
