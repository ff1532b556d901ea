"""Conversations to ids and assistant masks, as `apply_chat_template` gives them."""
