"""The steps of ChunkMarkdown: reading a text's blocks, grouping them into sections, and packing those into passages."""
