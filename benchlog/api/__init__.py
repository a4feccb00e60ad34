"""What a user can ask for, as functions. The commands, the board and `benchlog.History` call these."""
