"""Pull requests on GitHub, GitLab and Gitea or Forgejo.

The few calls are made with httpx. `ogr` brings three forge clients and two cryptography libraries,
`githubkit` knows only GitHub, and neither connects only to the addresses that the address guard has checked.
"""
