server:
  host: a
  port: 1
  user: b
  mode: c
  zone: d
log: x
