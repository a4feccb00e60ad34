"""Reports to GitHub and Slack."""
