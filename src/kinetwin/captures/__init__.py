"""Reading what a scanner or an app saved into posed depth images."""
