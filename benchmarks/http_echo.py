"""A bare FastAPI echo, the yardstick for the service. It prints its port and serves."""

import socket

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()


class Body(BaseModel):
    value: float


@app.post("/v1/streams/{id}/observations")
async def echo(id: str, body: Body) -> Body:
    return body


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])
