"""What each section of the report shows. The templates lay it out."""
