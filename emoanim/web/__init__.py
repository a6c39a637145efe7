"""The browser modules that the server, the studio and the npm package share. None needs a build."""
