"""V-Agent's agents as one graph: route, search, rerank, chat."""

from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from reelseek.agents.chat import chat
from reelseek.agents.route import route
from reelseek.agents.state import Request, State


def build() -> Any:
    graph = StateGraph(State, context_schema=Request)
    for node in (route, search, rerank, chat):
        graph.add_node(node)
    graph.add_edge(START, "route")
    graph.add_conditional_edges("route", _after_route, ["search", "chat"])
    graph.add_edge("search", "rerank").add_edge("rerank", "chat").add_edge("chat", END)
    return graph.compile()


async def search(state: State, runtime: Runtime[Request]) -> State:
    found = await runtime.context.search(state["routing"].query, [])
    runtime.context.announce(found)
    return {"found": found}


async def rerank(state: State, runtime: Runtime[Request]) -> State:
    request = runtime.context
    found = await request.desk.reranker.rerank(request.scope, state["routing"].query, state["found"], request.account)
    request.announce(found)
    return {"found": found}


async def _after_route(state: State) -> str:
    return state["routing"].route
