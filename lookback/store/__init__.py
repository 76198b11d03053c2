"""Result files: what they may hold, and how a commit's are read and merged."""
