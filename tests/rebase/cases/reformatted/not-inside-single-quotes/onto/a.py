def j(parts):
    check(parts)
    text = ''.join(parts)
    return text
