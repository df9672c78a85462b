"""Fitted models as files of plain data, and their use on other stations than they were fitted on."""
