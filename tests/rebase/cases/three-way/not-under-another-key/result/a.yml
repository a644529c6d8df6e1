server:
  host: a
  port: 1
client:
  user: b
  mode: c
  tls: on
  zone: d
log: x
