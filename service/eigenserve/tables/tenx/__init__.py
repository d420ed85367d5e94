"""The counts that 10x Genomics' Cell Ranger writes."""
