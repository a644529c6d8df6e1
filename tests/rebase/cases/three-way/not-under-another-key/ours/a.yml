server:
  host: a
  port: 1
  user: b
  mode: c
  tls: on
  zone: d
log: x
