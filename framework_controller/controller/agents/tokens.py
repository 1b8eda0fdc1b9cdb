"""Learn from an agent's token which pod it is in.

The signature is checked here, with the keys that the API server publishes to every service account. A TokenReview would
need a cluster-wide permission, and a request for each of a large job's pods at every failover.
"""

import asyncio
import math
from typing import Any

import jwt
import msgspec

from framework_controller import times
from framework_controller.agent.protocol import AUDIENCE
from framework_controller.controller.agents.exchange import Caller, Refused
from framework_controller.kube.connection import Api
from framework_controller.kube.errors import ApiError

_KEYS_PATH = "/openid/v1/jwks"
_ALGORITHMS = ("RS256", "ES256", "ES384", "ES512")


class Tokens:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._keys: dict[str | None, Any] = {}
        self._read_at = -math.inf
        self._trouble = ""
        self._reading = asyncio.Lock()

    async def caller(self, token: str) -> Caller:
        try:
            key = await self._key(jwt.get_unverified_header(token).get("kid"))
            claims = jwt.decode(
                token, key, _ALGORITHMS, {"require": ["exp"]}, audience=AUDIENCE, leeway=times.TOKEN_CLOCK_SKEW_SEC
            )["kubernetes.io"]
            return Caller(claims["namespace"], claims["pod"]["name"], claims["pod"]["uid"])
        except jwt.PyJWTError as error:
            raise Refused("token", f"the token is not valid: {error}") from error
        except KeyError as error:
            raise Refused("token", "the token is not bound to a pod") from error

    async def _key(self, key_id: str | None) -> jwt.PyJWK:
        now = asyncio.get_running_loop().time
        async with self._reading:
            if now() >= self._read_at + (
                times.LONGEST_KEYS_REREAD_SEC if key_id in self._keys else times.SHORTEST_KEYS_REREAD_SEC
            ):
                try:
                    document = msgspec.json.decode(await self._api.request("GET", _KEYS_PATH))
                    self._keys, self._trouble = (
                        {each.key_id: each for each in jwt.PyJWKSet.from_dict(document).keys},
                        "",
                    )
                except ApiError as error:
                    self._trouble = f"the controller cannot read {_KEYS_PATH}: {error}"
                self._read_at = now()
        key: jwt.PyJWK | None = self._keys.get(key_id)
        if key is None:
            raise Refused("token", self._trouble or "the token is not signed by this cluster")
        return key
