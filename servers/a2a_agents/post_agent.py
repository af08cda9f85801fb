"""An A2A agent that designs a social media post, and returns it as data.

It asks who the readers are, once in each conversation.
"""

from a2a.helpers import get_message_text, new_data_part
from a2a.server.agent_execution import RequestContext
from a2a.server.tasks import TaskUpdater
from a2a.types import AgentSkill
from google.adk.agents import LlmAgent
from google.adk.sessions import Session
from google.genai import types
from pydantic import BaseModel, Field

from adk_executor import AdkExecutor, gemini
from agent_serving import agent_card, serve
from task_executor import say


class Post(BaseModel):
    title: str
    subtitle: str
    highlights: list[str] = Field(min_length=3, max_length=3)


class PostExecutor(AdkExecutor):
    async def respond(self, context: RequestContext, task: TaskUpdater, session: Session) -> None:
        request, readers = context.get_user_input(), session.state.get("readers")
        if context.current_task:  # this message answers our question
            request, readers = get_message_text(context.current_task.history[0]), request
        if not readers:
            await task.requires_input(say(task, "Who is the post for?"))
            return
        brief = types.UserContent(f"{request}\nReaders: {readers}")
        post = Post.model_validate_json(await self.run(task, session, brief))
        await self.remember(session, {"readers": readers})
        await task.add_artifact([new_data_part(post.model_dump())], name="post", last_chunk=True)
        await self.complete(task, f'Your post "{post.title}" is ready.')


agent = LlmAgent(
    name="post_agent",
    description="Designs a social media post on a topic.",
    model=gemini(),
    instruction="Design a social media post for the given readers, as JSON: a title, a subtitle "
    "and three highlights. Use at most eight words for each.",
    output_schema=Post,
)
skill = AgentSkill(
    id="design_post",
    name="Design a post",
    description="Gives a title, a subtitle and three highlights, as data.",
    tags=["writing", "social media"],
    examples=["Design a post about bicycles."],
)
card = agent_card(
    agent.name, agent.description, [skill], output_modes=["application/json", "text/plain"]
)
executor = PostExecutor(agent)

if __name__ == "__main__":
    serve(card, executor)
