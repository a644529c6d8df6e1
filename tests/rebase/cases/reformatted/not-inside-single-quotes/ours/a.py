def j(parts):
    check(parts)
    text = ' '.join(map(str, parts))
    return text
