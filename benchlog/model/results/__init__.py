"""What judging and suite runs give: verdicts, their reasons and explanations, and reports."""
