"""Reports. `printout` and `page` each gather a `Document`, and `layouts` writes it out."""
