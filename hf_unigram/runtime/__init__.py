"""Running a finished vocabulary: text to words to ids, and back."""
