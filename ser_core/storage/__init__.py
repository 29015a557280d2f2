"""The stored format: schema, migrations, archives and the user's workspace."""
