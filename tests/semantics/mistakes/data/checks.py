def is_short(text, limit):
    return len(text) < limit
