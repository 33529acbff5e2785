"""What is solved, and what an answer proves: data, families, penalties, problems and certificates."""
