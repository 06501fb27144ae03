"""What is said of a result, in the words that the page, the email and the terminal share."""
