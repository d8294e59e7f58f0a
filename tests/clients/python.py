"""Lists and calls tools with the official Python SDK, and prints what it got.

Usage: python.py legacy|auto SERVER_JSON CALLS_JSON
For a list of servers it prints a list, with null for each that failed.
"""

import asyncio
import json
import sys
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def visit(mode: str, server: dict[str, Any], calls: list[dict[str, Any]]) -> dict[str, Any]:
    async with httpx2.AsyncClient(headers={"authorization": f"Bearer {server.get('token')}"}, timeout=120) as http:
        transport = (
            streamable_http_client(server["url"], http_client=http)
            if "url" in server
            else StdioServerParameters(**server)
        )
        async with Client(transport, mode=mode) as client:
            tools = [tool.name for tool in (await client.list_tools()).tools]
            results = [await client.call_tool(call["name"], call["arguments"]) for call in calls]
            return {
                "revision": client.protocol_version,
                "tools": tools,
                "results": [result.model_dump(mode="json", by_alias=True) for result in results],
            }


async def main(mode: str, servers: Any, calls: list[dict[str, Any]]) -> Any:
    if not isinstance(servers, list):
        return await visit(mode, servers, calls)
    visits = [asyncio.wait_for(visit(mode, server, calls), 20) for server in servers]
    reports = await asyncio.gather(*visits, return_exceptions=True)
    return [report if isinstance(report, dict) else None for report in reports]


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(sys.argv[1], json.loads(sys.argv[2]), json.loads(sys.argv[3])))))
