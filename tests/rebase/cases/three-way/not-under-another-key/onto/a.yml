server:
  host: a
  port: 1
client:
  user: b
  mode: c
  zone: d
log: x
