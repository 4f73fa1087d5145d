"""Talks to an MCP server with the official SDK, and prints what it learnt as JSON.

usage: mcp_client.py CALLS COMMAND [ARGUMENT...]    where CALLS is a JSON list of [tool, arguments]
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main(calls, command, *arguments):
    server = StdioServerParameters(command=command, args=list(arguments), env=dict(os.environ))
    async with Client(server) as client:
        tools = (await client.list_tools()).tools
        results = [await client.call_tool(*call) for call in json.loads(calls)]

    def plain(models):
        return [model.model_dump(mode="json", by_alias=True, exclude_none=True) for model in models]

    print(json.dumps({"tools": plain(tools), "results": plain(results)}))


asyncio.run(main(*sys.argv[1:]))
