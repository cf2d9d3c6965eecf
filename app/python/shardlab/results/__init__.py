"""The types of the results, whose fields are those of the commands' JSON."""
