server:
  host: a
  tls: on
  port: 1
  user: b
  mode: c
  zone: d
  tls: off
log: x
