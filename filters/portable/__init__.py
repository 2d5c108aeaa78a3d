"""Models as JSON, which move between streams, the batch tools and other libraries."""
