"""The model client that the judge, the recorder and the prober share. An SDK is imported only by `Client`.

options.add_model(parser)
settings = options.settings_from(args, suite.settings.judge)
with Client(resolve(settings, "judge", args.api_key_env)) as client:
    reply = client.complete([Turn("user", "Hello")], system="Be brief.")
"""
