"""What each part of a page is: handwriting, print, a rule, a picture or an edge, and in which ink."""
